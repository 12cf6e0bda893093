"""A ticker's or a worker's runs: starting them, keeping their claims, and how they end."""
