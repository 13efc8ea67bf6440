"""GPs whose covariance adds known structure to a stationary kernel: a trend, or what another experiment found.

The models of fidelity, of cost and of related experiments are all of this kind.
"""
