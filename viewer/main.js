import { readPayload } from "./data/payload.js";
import { Profile } from "./data/profile.js";
import { listenForKeys } from "./keys.js";
import { Shell } from "./shell.js";
import { emptyState, fill } from "./widgets/dom.js";
import { ignoreStraySecondClicks } from "./widgets/double_click.js";

async function open() {
  const { header, columns } = await readPayload(
    document.getElementById("payload")?.textContent ?? "",
  );
  const shell = new Shell(new Profile(header, columns));
  listenForKeys(shell);
  ignoreStraySecondClicks();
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
