"""From trimmed audio to tags, topics and similar uploads, without torch or Ray."""
