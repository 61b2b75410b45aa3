"""Labelled sets, cue words and corpora."""
