"""The pretrained networks, and what trains and runs them."""
