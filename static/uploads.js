// The files in the message box. Each keeps the place in which it was chosen, however long its upload takes.
"use strict";

const uploads = (() => {
  const LARGEST_FILE = 20 * 1024 * 1024;
  const HTMX = { "HX-Request": "true" };

  const form = $("#composer");
  const list = $("#unsent-files");
  // Each is {id, chip, ready}. `ready` settles when the upload ends, after which a failed one still has no id.
  let files = [];

  const changed = () => form.dispatchEvent(new Event("input"));

  function placeholder(name) {
    const chip = Object.assign(document.createElement("span"), { className: "file" });
    chip.append(Object.assign(document.createElement("span"), { textContent: name }));
    return chip;
  }

  function show(file, html) {
    const chip = Object.assign(document.createElement("template"), { innerHTML: html }).content.firstElementChild;
    file.chip.replaceWith(chip);
    Object.assign(file, { chip, id: chip.querySelector("[name=attachment]").value });
  }

  function drop(file) {
    file.chip.remove();
    files = files.filter((other) => other !== file);
    changed();
  }

  /** A file that the server already has. */
  function uploaded(id) {
    const file = { id: String(id), chip: placeholder("…") };
    fetch(`${form.dataset.filesUrl}/${id}`, { headers: HTMX }).then(async (response) => {
      if (response.ok) show(file, await response.text());
      else if (response.status === 404) drop(file);
    }, () => {});
    return file;
  }

  function attach(chosen) {
    if (chosen.size > LARGEST_FILE) return toast(form.dataset.tooLarge);
    const file = { id: null, chip: placeholder(chosen.name) };
    const progress = file.chip.appendChild(document.createElement("progress"));
    const data = new FormData();
    data.set("file", chosen);
    file.ready = upload(form.dataset.filesUrl, data, progress, HTMX).then((done) => {
      if (!done) {
        file.failed = true;
        return drop(file);
      }
      show(file, done.responseText);
      changed();
    });
    files.push(file);
    list.append(file.chip);
  }

  function attachAll(chosen, event) {
    if (!chosen.length) return;
    event.preventDefault();
    [...chosen].forEach(attach);
  }

  function attachChosen() {
    const field = form.querySelector("[type=file]");
    [...field.files].forEach(attach);
    field.value = "";
  }

  delegate("change", "#composer [type=file]", attachChosen);
  // Some may have been chosen while the page loaded.
  attachChosen();

  // Word processors put a picture of copied text beside the text itself.
  form.elements.message.addEventListener("paste", (event) => {
    const { files, types } = event.clipboardData;
    if (!(types.includes("text/plain") && types.includes("text/html"))) attachAll(files, event);
  });
  on("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    form.classList.add("dropping");
  });
  on("dragleave", () => form.classList.remove("dropping"));
  on("drop", (event) => {
    form.classList.remove("dropping");
    attachAll(event.dataTransfer.files, event);
  });

  delegate("click", "#unsent-files [data-discard]", (button) => {
    fetch(button.dataset.discard, { method: "POST" });
    drop(files.find((file) => file.chip.contains(button)));
  });

  return {
    uploaded,
    ids: () => files.map((file) => file.id).filter(Boolean),
    /** Empties the box, for a message that is being sent. */
    take() {
      list.replaceChildren();
      return files.splice(0);
    },
    /** Puts files in the box, ahead of those that are there. */
    putBack(earlier) {
      files.unshift(...earlier.filter((file) => !file.failed));
      list.replaceChildren(...files.map((file) => file.chip));
    },
  };
})();
