"""A loan over its life: curves of default and prepayment through a PD, and what they earn."""
