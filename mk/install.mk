# `make install` and `make uninstall`, with PREFIX and DESTDIR, and `make deb`.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
VERSION = $(shell sed -n 's/^.define TD_VERSION "\(.*\)"/\1/p' engine/tensord.h)

SUMMARY_tensord := inference server for compiled tensor programs
SUMMARY_tensorctl := run, measure, verify and sign tensor programs, and control tensord

# $(call for_each_installed,F) calls F with the mode, source and destination of each file.
define for_each_installed
$(foreach name,tensord tensorctl,
  $(call $(1),755,$(BUILD)/$(name),$(PREFIX)/bin/$(name))
  $(call $(1),644,$(BUILD)/$(name).1,$(PREFIX)/share/man/man1/$(name).1)
  $(call $(1),644,deploy/completion/tensord.bash,$(PREFIX)/share/bash-completion/completions/$(name)))
$(call $(1),644,engine/tensord.h,$(PREFIX)/include/tensord.h)
$(call $(1),644,$(BUILD)/libtensord.a,$(LIBDIR)/libtensord.a)
$(call $(1),644,$(BUILD)/tensord.pc,$(LIBDIR)/pkgconfig/tensord.pc)
$(call $(1),644,$(BUILD)/tensord.service,$(PREFIX)/lib/systemd/system/tensord.service)
$(foreach file,$(wildcard docs/*.md docs/*.png),
  $(call $(1),644,$(file),$(PREFIX)/share/doc/tensord/$(notdir $(file))))
$(foreach file,examples/embed.c examples/digits/seven.json examples/models/digits/1/model.mlir,
  $(call $(1),644,$(file),$(PREFIX)/share/tensord/$(file)))
endef
install_file = @install -D -m $(1) $(2) "$(DESTDIR)$(3)"
remove_file = @rm -f "$(DESTDIR)$(3)"

# These two hold PREFIX, which may differ from one run to the next.
.PHONY: $(BUILD)/tensord.pc $(BUILD)/tensord.service
.PHONY: install install-built uninstall deb

install: deps
	@$(MAKE) $(SUBMAKE_FLAGS) install-built

install-built: all $(addprefix $(BUILD)/,tensord.1 tensorctl.1 tensord.pc tensord.service)
	$(call for_each_installed,install_file)
	@echo "Installed into $(DESTDIR)$(PREFIX)"

uninstall:
	$(call for_each_installed,remove_file)
	@for folder in "$(DESTDIR)$(PREFIX)"/share/tensord "$(DESTDIR)$(PREFIX)"/share/doc/tensord; do \
	  test ! -d "$$folder" || find "$$folder" -type d -empty -delete; done

$(BUILD)/%.1: $(BUILD)/% scripts/make-manual
	@scripts/make-manual $< '$(SUMMARY_$*)' >$@

$(BUILD)/tensord.pc: | all
	@rm -f $@ && printf '%s\n' >$@ 'prefix=$(PREFIX)' \
	  'libdir=$(patsubst $(PREFIX)/%,$${prefix}/%,$(LIBDIR))' '' 'Name: tensord' \
	  'Description: Reads a tensor program in MLIR, compiles it for this CPU and runs it' \
	  'Version: $(VERSION)' 'Requires: $(PACKAGES_engine)' 'Cflags: -I$${prefix}/include' \
	  'Libs: -L$${libdir} -ltensord $(FORTRAN_RUNTIME) -lm -pthread'

$(BUILD)/tensord.service: deploy/systemd/tensord.service | all
	@rm -f $@ && sed 's|=/usr/bin/|=$(PREFIX)/bin/|' $< >$@

DEBIAN_deb += $(DEBIAN_build) build-essential debhelper
DEB_FOLDER = $(BUILD)/deb/tensord/debian

deb: deps-deb
	@rm -rf $(BUILD)/deb && mkdir -p $(dir $(DEB_FOLDER)) && cp -r deploy/debian $(DEB_FOLDER)
	@$(MAKE) $(SUBMAKE_FLAGS) install-built DESTDIR=$(DEB_FOLDER)/tmp PREFIX=/usr LIBDIR=/usr/lib
	@printf '%s\n\n' >$(DEB_FOLDER)/changelog 'tensord ($(VERSION)) unstable; urgency=medium' \
	  '  * Built from source with "make deb".' \
	  " -- $$(sed -n 's/^Maintainer: //p' deploy/debian/control)  $$(date -R)"
	@cd $(dir $(DEB_FOLDER)) && MAKEFLAGS= DEB_BUILD_OPTIONS=noautodbgsym \
	  dpkg-buildpackage --build=binary --no-pre-clean --no-sign
	@ls $(BUILD)/deb/*.deb
