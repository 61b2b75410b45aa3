"""What belongs to a process as a whole: its environment, its threads and its signs of life."""
