"""Skills: finding and loading them, making them from repeated work, and installing them."""
