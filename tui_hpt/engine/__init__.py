"""What a worker does: members train in blocks, and their states are kept, saved and loaded."""
