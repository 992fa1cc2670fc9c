"""What the routes accept, and the shapes in which they answer."""
