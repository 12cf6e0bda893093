"""What the user's code calls, and how: `sql`, transactions, and connections that it brings."""
