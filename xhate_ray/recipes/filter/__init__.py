"""A short fine-tune of a sentence encoder on many unlike sets, for users without labels."""
