import pytest


@pytest.fixture
def gmsh():
    try:
        import gmsh
    except OSError as error:
        pytest.skip(f"Gmsh lacks a system library: {error}")
    gmsh.initialize(readConfigFiles=False, interruptible=False)
    gmsh.option.setNumber("General.Terminal", 0)
    yield gmsh
    gmsh.finalize()
