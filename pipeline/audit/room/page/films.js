// A viewer that is given films by their addresses on the server.

import { showFault } from "./dom.js";
import { picture } from "./server.js";

export class Films {
  constructor(container, options) {
    this.viewer = new Viewer(container, options);
  }

  clear() {
    this.addresses = undefined;
    this.viewer.show([]);
  }

  /** Resolves to whether they can be seen. Films that are on screen keep their zoom and window. */
  show(films) {
    const addresses = films.map((film) => `${film.address} ${film.caption ?? ""}`).join();
    this.films = films;
    if (addresses !== this.addresses) {
      this.clear();
      this.addresses = addresses;
      this.loading = this.load(addresses);
    } else {
      films.forEach((film, at) => this.viewer.setGeometry(film.geometry, at));
    }
    return this.loading;
  }

  async load(addresses) {
    const sources = await Promise.all(this.films.map((film) => picture(film.address).catch((error) => showFault(error.message))));
    if (addresses !== this.addresses) return false;
    return this.viewer.show(this.films.map((film, at) => ({ ...film, src: sources[at] })));
  }
}
