"""What is said: speech detection, transcripts, sentence vectors, and search by words."""
