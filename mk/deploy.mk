# Checks of the image, of deploy/ and of installing. They need root, for namespaces and chroot.
#
#   make test-deploy     the image, manifests, rules, unit, three replicas and `make install`
#   make test-install    the README's commands and the .deb, in fresh roots of each of RELEASES; slow

DEBIAN_deploy += $(DEBIAN_test) buildah debootstrap haproxy iproute2 man-db procps strace systemd
DEBIAN_install += $(DEBIAN_test) debootstrap git systemd-container

# Minimal Debian roots, by release. One stands in for the Dockerfile's base, so that no registry is
# needed.
ROOTS := build/deploy/roots
IMAGE_RELEASE := bookworm
IMAGE_BASE := $(ROOTS)/$(IMAGE_RELEASE).tar
$(ROOTS)/%.tar:
	@rm -rf $(basename $@) && mkdir -p $(@D) && echo "DEBOOTSTRAP $@"
	@debootstrap --variant=minbase $* $(basename $@) $(DEBIAN_MIRROR) >$@.log || \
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

# Where this machine runs the image's release, the image's build starts from this build's objects.
SAME_RELEASE = $(shell grep -sx VERSION_CODENAME=$(IMAGE_RELEASE) /etc/os-release)
SHARED_OBJECTS = $(if $(or $(LONG),$(SANITIZE)),,$(if $(SAME_RELEASE),$(BUILD)/obj))

$(IMAGE): $(IMAGE_BASE) all
	@mkdir -p $(@D) && echo "IMAGE $@"
	@tests/deploy/build-image $< $@ $(SHARED_OBJECTS) >$@.log 2>&1 || { tail -n 40 $@.log; exit 1; }

test-deploy: deps-deploy venv-test
	@$(MAKE) $(SUBMAKE_FLAGS) $(IMAGE) $(KUBERNETES) $(PROMTOOL)
	@IMAGE=$(IMAGE) KUBERNETES=$(KUBERNETES) PROMTOOL=$(PROMTOOL) \
	  $(PYTHON_test) $(PYTEST) tests/deploy $(PYTEST_FLAGS)

RELEASES ?= bookworm trixie
test-install: deps-install venv-test
	@$(MAKE) $(SUBMAKE_FLAGS) $(RELEASES:%=$(ROOTS)/%.tar)
	@set -e; for release in $(RELEASES); do echo "In Debian $$release:"; \
	  DEBIAN_ROOT=$(ROOTS)/$$release.tar $(PYTHON_test) $(PYTEST) tests/install $(PYTEST_FLAGS); done

BENCHMARKS += bench-first-answer
bench-first-answer: venv-test
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all
	@$(PYTHON_test) -m tests.bench.first_answer
