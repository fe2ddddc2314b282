import subprocess
import sys

# tqdm takes this for Jupyter without ipywidgets. The download itself is replaced.
IN_JUPYTER = """
import sys, types
from srfstudy.datasets import catalogue
sys.modules["ipykernel.zmqshell"] = sys.modules["ipywidgets"] = None
sys.modules["IPython"] = types.SimpleNamespace(get_ipython=object)
catalogue.tempfile = types.SimpleNamespace(TemporaryDirectory=sys.exit)
"""


def test_importing_kagglehub_under_jupyter_warns_of_nothing():
    code = IN_JUPYTER + "catalogue.from_kaggle('', '')"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
