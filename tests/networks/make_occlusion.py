"""Store captum's occlusion answers for the networks that make.py makes, as `occlusion.npz`.

    python tests/networks/make_occlusion.py

They are for the predicted class of the first four rows. The keys are a request's options.
"""

import json

import numpy as np
import torch
from captum.attr import Occlusion
from make import EXPLAINED, FOLDER, Convolutional, Dense, Transformer

ASKED = {  # Our options; captum's window, stride and baseline.
    Dense: [({"baseline": "zeros"}, (1,), None, 0)],
    Convolutional: [
        ({}, (3, 2, 2), (3, 2, 2), 0),
        ({"patch": 5, "stride": 3}, (3, 5, 5), (3, 3, 3), 0),
        ({"patch": [1, 16, 6]}, (1, 16, 6), (1, 16, 6), 0),
    ],
    Transformer: [({"mask_token": 3}, (1,), None, 3)],
}


@torch.no_grad()
def main():
    torch.backends.mha.set_fastpath_enabled(False)
    for kind, asked in ASKED.items():
        torch.manual_seed(0)
        network = kind().eval()
        first, *fixed = (values[EXPLAINED] for values in network.rows().values())
        target, answers = network(first, *fixed).argmax(dim=1), {}
        for options, window, stride, baseline in asked:
            values = Occlusion(network).attribute(
                first, window, stride, baseline, target, tuple(fixed) or None
            )
            answers[json.dumps(options)] = values.float().numpy()
        np.savez_compressed(FOLDER / kind.__name__.lower() / "occlusion.npz", **answers)


if __name__ == "__main__":
    main()
