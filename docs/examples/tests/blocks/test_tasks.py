from autograder.checks import FunctionChecks, LayerChecks, tags


@tags("task-1.1")
class TestResidual(LayerChecks):
    """Residual block"""

    layer, points = "ResidualBlock", 10
    sizes = {"filters": [6, 7], "stride": [1, 2]}
    inputs = {"x": ("batch", "height", "width", 5)}


@tags("task-1.2")
class TestGRU(LayerChecks):
    """GRU cell"""

    layer, points = "GRUStep", 10
    sizes = {"features": [5, 6], "units": [7, 11]}
    inputs = {"x": ("batch", "features"), "h": ("batch", "units")}
    biases, forbidden = True, ["GRU", "GRUCell"]


@tags("task-1.3")
class TestHuber(FunctionChecks):
    """Huber loss"""

    function, points = "huber_loss", 5
    inputs = {"y_true": ("batch", "n"), "y_pred": ("batch", "n"), "delta": [0.5, 1.0, 2.0]}
    forbidden = ["Huber", "huber"]
