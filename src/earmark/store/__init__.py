"""The home: a catalogue, and the immutable files that its rows name."""
