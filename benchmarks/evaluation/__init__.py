"""Puts everyday requests to a real model, and scores the wake-ups that result."""
