"""Lines, circles and ellipses along contours in the plane: `segment`, and `detect` in 2D.

Curves have an order, which surfaces lack, and every step here uses it. Each lowers one cost, which
`pieces` defines.

| Step | Module |
|---|---|
| Link unordered points into chains (only `detect`) | `chains`, `pixels` |
| Cut each chain into pieces | `ordered` |
| Drop chance pieces; join and grow the rest | `chance`, `clumps`, `joining`, `growth` |
| Do so at each density, and on whole groups, for points that are no edge pixels | `scattered` |
| Split thick outlines again, along those pieces | `retracing` |
| Give each piece its kind, its points and its full fit | `kinds`, `members`, `fits` |
| Name runs of pieces as other models, such as conics | `recasting` |

`segment` and `search` run these steps.
"""
