// An overview is mostly charts, so their library sets out before the modules that will ask for it have arrived.
if (/^#\/experiments\/[^/]+$/.test(location.hash)) {
  document.head.append(Object.assign(document.createElement("link"), { rel: "preload", as: "script", href: "static/vega.js" }));
}
