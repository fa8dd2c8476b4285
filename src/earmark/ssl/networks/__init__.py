"""The papers' networks. Each takes frames (batch, channel, time) and a mask (batch, time) of the real ones."""
