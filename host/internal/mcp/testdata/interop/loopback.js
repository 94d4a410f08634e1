// Preloaded into a server that would listen on every address. It takes LOOPBACK_PORT
// of the loopback one instead, and prints the port.
import { Server } from "node:http";

const listen = Server.prototype.listen;
Server.prototype.listen = function () {
  return listen.call(this, Number(process.env.LOOPBACK_PORT), "127.0.0.1", () => console.log(`port=${this.address().port};`));
};
