"""What runs and ends: training and evaluation."""
