PYTHON ?= python3
BIN := .venv/bin
GL_PACKAGES := libegl1 libegl-mesa0 libgl1-mesa-dri

ROS_PACKAGES := python3-rospy python3-rosmaster python3-geometry-msgs python3-sensor-msgs \
  python3-std-msgs python3-tf2-msgs python3-trajectory-msgs python3-visualization-msgs
# A file's tests stay in one process, since they may share a whole run.
PYTEST := $(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
# Without cached bytecode, each process that a test starts would compile its libraries anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all test-long test-workspace lint gl ros gazebo

demo: .venv/.ready
	$(BIN)/python run_robot.py --task pick_place

test: lint .venv/.ready
	$(PYTEST) -m 'not gazebo and not ros and not slow and not long'

# In two rounds, so that nothing runs from .venv while pip changes it.
test-all:
	$(MAKE) -j .venv/.dev ros .venv/python3.8
	$(MAKE) -j lint .venv/.ready gazebo
	GRASP_APP_TEST_ALL=1 $(PYTEST) -m 'not long'

test-long: .venv/.dev .venv/.ready ros gazebo .venv/python3.8
	GRASP_APP_TEST_ALL=1 $(BIN)/pytest -q -m long

# The ROS tests, with the SDK and MoveIt of the workspace that this shell has sourced. They get a
# network of their own, since MoveIt listens on every address, and no real robot must hear them.
# With CLOCK=wall, the simulated robot does not wait for a busy machine.
test-workspace: .venv/.dev .venv/.ready
	@[ -n "$$ROS_PACKAGE_PATH" ] || { echo "Source your ROS workspace first."; exit 2; }
	GRASP_APP_TEST_CLOCK=$(CLOCK) GRASP_APP_TEST_WORKSPACE="$$PYTHONPATH" \
	  env -u PYTHONPATH unshare --map-root-user --net \
	  sh -c 'ip link set lo up && $(BIN)/pytest -q -m ros'

gazebo: .venv/.installed
	$(BIN)/python run_robot.py setup --gazebo

ros: | gl
	dpkg -s $(ROS_PACKAGES) >/dev/null 2>&1 || \
	  { $(SUDO) apt-get update -qq && $(SUDO) apt-get install -y -qq --no-install-recommends $(ROS_PACKAGES); }

# Noetic's Python, which the bridge is tested under.
.venv/python3.8: | .venv/.installed
	$(firstword $(shell which micromamba mamba conda) micromamba) create -y -q -p $(CURDIR)/$@ \
	  --override-channels -c conda-forge python=3.8 numpy pyyaml

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -c constraints.txt -e .
	touch $@

.venv/.dev: .venv/.installed
	$(BIN)/pip install --no-compile -c constraints.txt -e '.[dev]'
	touch $@

.venv/.ready: .venv/.installed | gl
	$(BIN)/python run_robot.py setup
	touch $@

# The simulator draws with Mesa's software EGL. Installs it where that needs no password.
gl:
	@command -v dpkg-query >/dev/null || exit 0; \
	[ "$$(dpkg-query -W -f '$${Status}\n' $(GL_PACKAGES) 2>/dev/null | grep -c 'ok installed')" -ge 3 ] && exit 0; \
	[ "$$(id -u)" = 0 ] || sudo='sudo -n'; \
	$$sudo apt-get update -qq && $$sudo apt-get install -y -qq $(GL_PACKAGES) \
	  || echo "If the simulator cannot draw, run: sudo apt-get install $(GL_PACKAGES)"
