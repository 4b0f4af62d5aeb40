"""What runs in a farm's own process: the publisher and the scorer."""
