# Every target sets up what it needs. Only Python 3.11 or later and make must be there.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
EXTRAS := dask heic keyless kms oci s3

.PHONY: install demo test test-gpu lint docs lock bindings peers modelopt exporters tagger bench clean

install: $(INSTALLED)

$(INSTALLED): requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "The locked packages need Python 3.11 or later. Name one with: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	@echo "Installing the locked packages (1.5 GB). This takes a few minutes, once."
	$(BIN)/python -m pip install --quiet --no-deps --require-hashes -r requirements.lock
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	$(BIN)/python -m compileall -q trtguard
	@touch $@

demo: install
	@$(BIN)/python -m examples.demo demo-output

test: install bindings
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

test-gpu: install
	$(BIN)/python -m pytest -m gpu

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python -m tests.support.reference_pages docs

# Needs uv. The lock holds hashes and no URLs, so it installs through any mirror.
lock:
	uv pip compile pyproject.toml --group dev $(EXTRAS:%=--extra %) --universal --python-version 3.11 \
		--generate-hashes --no-annotate --custom-compile-command "make lock" --quiet -o requirements.lock

# The real bindings of TensorRT 10 and 11, which a test checks the stand-in's names against.
bindings: .tools/bindings/.installed

.tools/bindings/.installed: | $(INSTALLED)
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target $(@D)/trt10 tensorrt-cu12-bindings==10.16.1.11
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target $(@D)/trt11 tensorrt-cu13-bindings==11.4.0.106
	@touch $@

# Needs micromamba, because spaCy's model comes from conda-forge, and Debian's tesseract-ocr.
peers: .tools/peers/.installed

.tools/peers/.installed:
	micromamba create --yes --quiet --prefix $(CURDIR)/.tools/peers --channel conda-forge \
		python=3.11 pip spacy-model-en_core_web_lg
	.tools/peers/bin/python -m pip install --quiet presidio-analyzer presidio-image-redactor
	@touch $@

# NVIDIA's Model Optimizer, without the GPU packages that its onnx extra asks for.
modelopt: .tools/modelopt/.installed

.tools/modelopt/.installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet nvidia-modelopt==0.49.0 cppimport lief ml_dtypes "onnx~=1.21.0" \
		onnx-graphsurgeon onnxconverter-common onnxruntime onnxscript onnxslim polygraphy
	@touch $@

# torch and the other exporters of the model zoo (6 GB). Ultralytics is AGPL, and stays in here.
exporters: .tools/exporters/.installed

.tools/exporters/.installed: benchmarks/zoo/exporters/requirements.txt benchmarks/zoo/exporters/model-packages.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet -r benchmarks/zoo/exporters/requirements.txt
	$(@D)/bin/python -m pip install --quiet --no-deps -r benchmarks/zoo/exporters/model-packages.txt
	@touch $@

# Trains the tagger's two shipped files, on one core, in 80 minutes. See docs/model-card.md.
tagger: .tools/tagger/.installed
	@test -d "$(SOURCES)" || { echo "Usage: make tagger SOURCES=FOLDER. See docs/model-card.md."; exit 2; }
	.tools/tagger/bin/python -m scripts.tagger screen --sources "$(SOURCES)"
	.tools/tagger/bin/python -m scripts.tagger adapter --sources "$(SOURCES)"

.tools/tagger/.installed: scripts/tagger/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet -r scripts/tagger/requirements.txt
	@touch $@

BENCHMARKS ?= scan_speed growth log_speed log_accuracy calibration_speed text_accuracy scrub_accuracy picture_accuracy engine_accuracy large_model build_start zoo

bench: install peers modelopt exporters
	@test -d "$(DATA)" -a -d "$(PHOTOS)" || { echo "Usage: make bench DATA=FOLDER PHOTOS=FOLDER. See docs/benchmarks.md."; exit 2; }
	@for name in $(BENCHMARKS); do \
		printf '\n## %s\n\n' $$name; \
		$(BIN)/python -m benchmarks.$$name --data "$(DATA)" --photos "$(PHOTOS)" || exit; \
	done

clean:
	rm -rf .venv .tools demo-output build dist *.egg-info .mypy_cache .pytest_cache .ruff_cache
