"""Making suggestions: rounds of model work, their schedule, and the reserve that they fill."""
