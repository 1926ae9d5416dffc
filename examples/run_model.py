"""Runs a SavedModel, unchanged, op by op on a plugin's device.

python run_model.py PLUGIN MODEL NUMBER...

The numbers are one row of the model's only input.
"""

import sys

import tfe.saved_model

if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit("usage: run_model.py PLUGIN MODEL NUMBER...")
    plugin, folder, *numbers = sys.argv[1:]
    tfe.load_plugin(plugin)
    with tfe.device("CUSTOM:0"):
        model = tfe.saved_model.load(folder)
        print("The model is loaded.", flush=True)
        outputs = model.signatures["serving_default"]([[*map(float, numbers)]])
    for output in outputs.values():
        print(*(f"{value:.4f}" for value in output.numpy().flat))
