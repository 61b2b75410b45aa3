"""From a post to the passages that an encoder reads, and from their scores to one. No torch."""
