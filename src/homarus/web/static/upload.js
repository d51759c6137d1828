// A file to import is sent in pieces, as an export may be far larger than one request.

import { $, clearComplaints, complain, enliven, request } from "./page.js";
import { refresh } from "./refresh.js";

async function upload(file, zone) {
  const [bar, piece] = [$(".sending", zone), Number(zone.dataset.piece)];
  if (!file || zone.ariaBusy) return;
  clearComplaints();
  [zone.ariaBusy, bar.max, bar.value, bar.hidden] = ["true", file.size, 0, false];
  try {
    let offset = 0;
    do {
      const query = new URLSearchParams({ name: file.name, size: file.size, offset });
      await request(`upload?${query}`, await file.slice(offset, offset + piece).arrayBuffer());
      bar.value = offset += piece;
    } while (offset < file.size);
    await refresh();
  } catch (error) {
    complain(error instanceof DOMException ? new Error(zone.dataset.unreadable) : error, zone);
  }
  [zone.ariaBusy, bar.hidden] = [null, true];
}

enliven("#drop", (zone) => {
  const input = $("input", zone);
  input.onchange = () => upload(input.files[0], zone).then(() => (input.value = ""));
  document.ondragover = (event) => event.preventDefault();
  document.ondrop = (event) => {
    event.preventDefault();
    const [file, ...others] = event.dataTransfer.files;
    others.length ? complain(new Error(zone.dataset.unreadable), zone) : upload(file, zone);
  };
});
