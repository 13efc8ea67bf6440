"""The use cases. A function that takes a Transaction is one atomic step; `Service` runs them."""
