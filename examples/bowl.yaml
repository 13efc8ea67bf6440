# A definition for `nextpoint create`. shell_worker.sh uses it.
name: bowl
parameters:
  - {name: x, type: float, low: -2, high: 2}
  - {name: rate, type: float, low: 1e-5, high: 1e-1, log: true}
objectives:
  - {name: loss, direction: minimize}
max_trials: 4
