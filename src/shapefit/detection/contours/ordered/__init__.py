"""Cut chains of ordered points into pieces. `splitting` runs the steps.

| Step | Module |
|---|---|
| Measure each chain's noise, and set its stray points aside | `chain_noise` |
| Find the breaks that cost least | `partition` |
| Move them to the best point, merge pieces and drop scraps | `polishing` |
| Put tangent arcs between lines | `fillets` |

`averaging` first thins the contours of `segment` whose points are denser than their noise.
"""
