import { emptyState, fill } from "./dom.js";
import { listenForKeys } from "./keys.js";
import { readPayload } from "./payload.js";
import { Profile } from "./profile.js";
import { Shell } from "./shell.js";

async function open() {
  const { header, columns } = await readPayload(
    document.getElementById("payload")?.textContent ?? "",
  );
  const shell = new Shell(new Profile(header, columns));
  listenForKeys(shell);
  shell.draw();
}

open().catch((error) => {
  const advice =
    "The file may be damaged, or the browser older than 2023. Make the page again with";
  fill(document.body, [
    emptyState("This profile can't be shown", `${advice} 'truestack view'. (${error})`),
  ]);
  console.warn(error);
});
