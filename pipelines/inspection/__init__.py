"""What some logs hold, and what they would need in order to say more."""
