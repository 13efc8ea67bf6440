"""What people look at: charts, the trial table and the state of experiments.

Whatever grows with the number of trials is read and worked out in the view lane's process, never in the server's.
"""
