/* The files that are built into the server: its OpenAPI description and its status page. */
#include "server/http/routes.h"

/* Builds a file into the program, between NAME_start and NAME_end. mk/server.mk lists them. */
#define EMBED(name, path)                                                                 \
  __asm__(".pushsection .rodata\n" #name "_start: .incbin \"" path "\"\n" #name "_end:\n" \
          ".popsection");                                                                 \
  __attribute__((visibility("hidden"))) extern const char name##_start[], name##_end[]

EMBED(openapi, "server/http/operation/openapi.json");
EMBED(page, "server/http/operation/ui.html");

void td_route_openapi(td_http_request *request) {
  td_respond_constant(request->exchange, "application/json",
                      (td_text_span){openapi_start, openapi_end});
}

void td_route_page(td_http_request *request) {
  td_respond_constant(request->exchange, "text/html; charset=utf-8",
                      (td_text_span){page_start, page_end});
  td_respond_header(
      request->exchange, "Content-Security-Policy",
      "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
      "img-src data:; connect-src 'self'; form-action 'none'; frame-ancestors 'none'");
}
