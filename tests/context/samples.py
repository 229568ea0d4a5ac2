"""The same small program in each language: a box, and a function elsewhere that weighs it."""

from typing import NamedTuple


class Sample(NamedTuple):
    """`weigh` in `library` reads the field `grams` and the constant `TARE`; `ship` in `user` calls it and adds 11."""

    library: str
    library_text: str
    user: str
    user_text: str
    method: str = "Box.weigh"


_SCRIPT = """\
export const TARE = 7;

export class Box {
  grams = 0;

  // In grams.
  weigh() {
    return this.grams + TARE;
  }
}
"""
_SCRIPT_USER = """\
import { Box } from "./box";

export const ship = (box) => {
  const total = box.weigh() + 11;
  return total;
};
"""
_MARKUP = "<template>\n  <p>It's sent</p>\n</template>\n"

SAMPLES = {
    "python": Sample(
        "shop/box.py",
        "TARE = 7\n\n\nclass Box:\n    def __init__(self):\n        self.grams = 0\n\n"
        "    def weigh(self):\n        return self.grams + TARE\n",
        "shop/post.py",
        "from shop.box import Box\n\n\ndef ship(box):\n    total = box.weigh() + 11\n    return total\n",
    ),
    "javascript": Sample("src/box.js", _SCRIPT, "src/post.js", _SCRIPT_USER),
    "typescript": Sample("src/box.ts", _SCRIPT.replace("grams =", "grams: number ="), "src/post.ts", _SCRIPT_USER),
    "tsx": Sample("src/box.ts", _SCRIPT, "src/post.tsx", _SCRIPT_USER.replace("return total", "return <b>{total}</b>")),
    "go": Sample(
        "shop/box.go",
        "package shop\n\nconst TARE = 7\n\ntype Box struct {\n\tgrams int\n}\n\n"
        "func (b *Box) weigh() int {\n\treturn b.grams + TARE\n}\n",
        "shop/post.go",
        "package shop\n\nfunc ship(box *Box) int {\n\ttotal := box.weigh() + 11\n\treturn total\n}\n",
    ),
    "rust": Sample(
        "src/boxes.rs",
        "const TARE: u32 = 7;\n\npub struct Box<T> {\n    grams: u32,\n}\n\n"
        "impl<T> Box<T> {\n    pub fn weigh(&self) -> u32 {\n        self.grams + TARE\n    }\n}\n",
        "src/post.rs",
        "use crate::boxes::Box;\n\nfn ship(parcel: &Box<u8>) -> u32 {\n"
        "    let total = parcel.weigh() + 11;\n    total\n}\n",
    ),
    "java": Sample(
        "shop/Box.java",
        "class Box {\n  static final int TARE = 7;\n  int grams;\n\n"
        "  int weigh() {\n    return grams + TARE;\n  }\n}\n",
        "shop/Post.java",
        "class Post {\n  int ship(Box box) {\n    int total = box.weigh() + 11;\n    return total;\n  }\n}\n",
    ),
    "c": Sample(
        "lib/box.c",
        "#define TARE 7\n\nstruct box {\n  int grams;\n};\n\n"
        "int weigh(struct box *b)\n{\n  return b->grams + TARE;\n}\n",
        "lib/post.c",
        '#include "box.h"\n\nchar *ship(struct box *b)\n{\n  int total = weigh(b) + 11;\n  return label(total);\n}\n',
        "weigh",
    ),
    "c++": Sample(
        "lib/box.cpp",
        "const int TARE = 7;\n\nclass Box {\n  int grams;\n};\n\nint Box::weigh() {\n  return grams + TARE;\n}\n",
        "lib/post.cpp",
        '#include "box.h"\n\nint ship(Box &box) {\n  int total = box.weigh() + 11;\n  return total;\n}\n',
    ),
    "c#": Sample(
        "Shop/Box.cs",
        "class Box {\n  const int TARE = 7;\n  int grams { get; set; }\n\n"
        "  int weigh() {\n    return grams + TARE;\n  }\n}\n",
        "Shop/Post.cs",
        "class Post {\n  int ship(Box box) {\n    var total = box.weigh() + 11;\n    return total;\n  }\n}\n",
    ),
    "ruby": Sample(
        "lib/box.rb",
        "TARE = 7\n\nclass Box\n  def initialize\n    @grams = 0\n  end\n\n"
        "  def weigh\n    @grams + TARE\n  end\nend\n",
        "lib/post.rb",
        "def ship(box)\n  total = box.weigh() + 11\n  total\nend\n",
    ),
    "kotlin": Sample(
        "shop/Box.kt",
        "const val TARE = 7\n\nclass Box {\n  var grams = 0\n\n  fun weigh(): Int {\n    return grams + TARE\n  }\n}\n",
        "shop/Post.kt",
        "fun ship(parcel: Box): Int {\n  val total = parcel.weigh() + 11\n  return total\n}\n",
    ),
    "swift": Sample(
        "Shop/Box.swift",
        "let TARE = 7\n\nstruct Box {\n  var grams = 0\n}\n\n"
        "extension Box {\n  func weigh() -> Int {\n    return grams + TARE\n  }\n}\n",
        "App/Post.swift",
        "func ship(parcel: Box) -> Int {\n  let total = parcel.weigh() + 11\n  return total\n}\n",
    ),
    "shell": Sample(
        "lib/box.sh",
        "TARE=7\ngrams=0\n\nweigh_box() {\n  echo $((grams + TARE))\n}\n",
        "bin/post.sh",
        ". lib/box.sh\n\nship() {\n  total=$(($(weigh_box) + 11))\n  echo $total\n}\n",
        "weigh_box",
    ),
    "vue": Sample("src/box.ts", _SCRIPT, "src/Post.vue", f"{_MARKUP}<script setup>\n{_SCRIPT_USER}</script>\n"),
    "svelte": Sample("src/box.js", _SCRIPT, "src/Post.svelte", f"<script>\n{_SCRIPT_USER}</script>\n{_MARKUP}"),
    "php": Sample(
        "src/Box.php",
        "<?php\nconst TARE = 7;\n\nclass Box {\n  public $grams;\n\n"
        "  function weigh() {\n    return $this->grams + TARE;\n  }\n}\n",
        "src/post.php",
        "<?php\nfunction ship($box) {\n  $total = $box->weigh() + 11;\n  return $total;\n}\n",
    ),
}


def steps(count, name="step"):
    return "".join(f"    {name}{number}()\n" for number in range(count))
