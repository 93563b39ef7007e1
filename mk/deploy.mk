# Checks of the image, of deploy/ and of installing. They need root, for namespaces and chroot.
#
#   make test-deploy     the image, manifests, rules, unit, three replicas and `make install`
#   make test-install    the README's commands and the .deb, in fresh Debian roots; slow

DEBIAN_deploy += $(DEBIAN_test) buildah debootstrap haproxy iproute2 man-db procps strace systemd
DEBIAN_install += $(DEBIAN_test) debootstrap git systemd-container

# The examples include the header as it is installed.
build/lint/examples/%.tidy: LANGUAGE += -isystem engine

# A minimal Debian. It stands in for the Dockerfile's base, so that no registry is needed.
DEBIAN_ROOT ?= build/deploy/debian.tar
build/deploy/debian.tar:
	@rm -rf $(basename $@) && mkdir -p $(@D) && echo "DEBOOTSTRAP $@"
	@debootstrap --variant=minbase bookworm $(basename $@) $(DEBIAN_MIRROR) >$@.log || \
	  { tail $@.log; exit 1; }
	@tar -C $(basename $@) --exclude='./dev/*' --exclude='*.deb' -cf $@ . && rm -rf $(basename $@)

# Debian has no kube-apiserver. KUBERNETES names a folder with it, kubectl, etcd and docker-compose.
KUBERNETES ?= build/deploy/kubernetes/bin
build/deploy/kubernetes/bin:
	@echo "Installing Kubernetes from conda-forge into $(@D), with micromamba"
	@micromamba create --quiet --yes --prefix $(abspath $(@D)) --channel conda-forge \
	  kubernetes-server=1.34 kubernetes-client=1.34 etcd=3 docker-compose

IMAGE := build/deploy/image
.PHONY: $(IMAGE) test-deploy test-install bench-first-answer

$(IMAGE): $(DEBIAN_ROOT)
	@mkdir -p $(@D) && echo "IMAGE $@"
	@tests/deploy/build-image $< $@ >$@.log 2>&1 || { tail -n 40 $@.log; exit 1; }

test-deploy: deps-deploy venv-test
	@$(MAKE) $(SUBMAKE_FLAGS) $(IMAGE) all $(KUBERNETES) $(PROMTOOL)
	@IMAGE=$(IMAGE) KUBERNETES=$(KUBERNETES) PROMTOOL=$(PROMTOOL) \
	  $(PYTHON_test) -m pytest tests/deploy $(PYTEST_FLAGS)

test-install: deps-install venv-test
	@$(MAKE) $(SUBMAKE_FLAGS) $(DEBIAN_ROOT)
	@DEBIAN_ROOT=$(DEBIAN_ROOT) $(PYTHON_test) -m pytest tests/install $(PYTEST_FLAGS)

BENCHMARKS += bench-first-answer
bench-first-answer: venv-test
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all
	@$(PYTHON_test) -m tests.bench.first_answer
