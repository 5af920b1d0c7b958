// Keeps what is typed in the address, so that Back and a refresh return to the same results.
"use strict";

delegate("htmx:after:request", ".search input", ({ value }) => {
  history.replaceState(null, "", `?${new URLSearchParams({ q: value })}`);
});
