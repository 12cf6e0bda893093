"""What a job class is made of: its model, options and limits, and the register of classes."""
