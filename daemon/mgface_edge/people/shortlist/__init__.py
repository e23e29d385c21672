"""Who it might be: the likeliest enrolled people, each with a probability and its grounds. It opens nothing."""
