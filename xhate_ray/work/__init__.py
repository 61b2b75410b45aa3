"""What a worker offers the step that it runs. Nothing here knows of plans or of Ray."""
