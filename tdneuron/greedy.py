"""The one definition of a greedy action, for the table, the circuit and action selection.

An action is greedy if max Q - Q ≤ TIE (1 + max |Q|). With exact comparison, rounding would decide ties,
and two correct implementations would cut their traces at different steps.
"""

TIE = 1e-10
