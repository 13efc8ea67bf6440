import { call, forgetToken, keepToken } from "./api.js";
import { card, h } from "./dom.js";
import { flag } from "./fields.js";
import { form, input, labelled, submit } from "./forms.js";

export function signInPage(done) {
  forgetToken();
  const box = input({ type: "password", required: true, "data-first": true, autocomplete: "current-password", placeholder: "np_…" });
  const remember = flag("Stay signed in on this device");

  async function signIn() {
    const secret = box.value.trim();
    if (!/^[!-~]+$/.test(secret)) throw new Error("That is not a token. A token starts with np_ and has no spaces.");
    const { role, detail } = await call("GET", "dashboard/visitor", { secret });
    if (!role) throw new Error(detail);
    keepToken(secret, remember.read());
    await done();
  }

  return h(
    "div.narrow",
    h("h1", "Sign in"),
    card(
      "This server needs a token",
      ["Whoever runs it makes one with ", h("code", "nextpoint token create NAME --role read"), "."],
      form("form.stack", signIn, labelled("Token", box), remember.node, h("div", submit("Sign in"))),
    ),
  );
}
