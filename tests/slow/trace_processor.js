// Runs the web worker of Perfetto's viewer under Node, with its RPC stream on standard input and output.
// usage: node trace_processor.js FOLDER_OF_THE_VIEWER
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const viewerFile = (name) => fs.readFileSync(path.join(process.argv[2], name));
const worker = {
  ...{ console, crypto, performance, setTimeout, TextDecoder, Uint8Array, URL },
  WorkerGlobalScope: class {},
  location: { href: "file:///" },
  // The worker asks for its WebAssembly module this way.
  XMLHttpRequest: class {
    open(_method, name) {
      this.response = viewerFile(name);
    }
    send() {}
  },
};
worker.self = worker;
vm.runInNewContext(viewerFile("engine_bundle.js").toString(), worker);

// The worker does not say when it is ready, but Node has nothing left to do by then.
process.once("beforeExit", () => {
  const port = { postMessage: (reply) => process.stdout.write(reply) };
  worker.onmessage({ data: port });
  port.onmessage({ data: fs.readFileSync(0) });
});
