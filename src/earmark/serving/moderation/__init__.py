"""The moderation queue: what fills it, what reviewers do with it, and who is told."""
