"""From sources to trimmed audio: lists, downloads, decoding and silence."""
