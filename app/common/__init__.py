"""What every layer of the service uses."""
