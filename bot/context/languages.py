"""The languages that are parsed, and what counts as a definition in each.

A query captures a definition as @function, @type, @field or @value with its @name, and its @owner where that is
written beside it. @block gives its members an owner and defines nothing itself. C and C++ bury the name in a
@declarator.
"""

from dataclasses import dataclass, replace

from bot.source.grammars import GRAMMARS, Grammar, extension_of


@dataclass(frozen=True, slots=True)
class Language:
    """Files of one `family` use each other's names. A language with no `grammar` is only searched."""

    family: str
    query: str = ""
    grammar: Grammar | None = None
    implicit_self: bool = False
    shares_folder: bool = False
    global_names: bool = False


def _named(capture: str, kinds: str, field: str = "name") -> str:
    return "".join(f"({kind} {field}: (_) @name) @{capture}\n" for kind in kinds.split())


def _any(capture: str, kinds: str) -> str:
    return "".join(f"({kind}) @{capture}\n" for kind in kinds.split())


_PYTHON = (
    _named("function", "function_definition")
    + _named("type", "class_definition")
    + _any("import", "import_statement import_from_statement")
    + _any("comment", "comment")
    + _any("string", "string_content")
    + """
    (assignment left: (identifier) @name) @value
    (assignment left: (attribute attribute: (identifier) @name)) @assigned
    """
)
_SCRIPT = (
    _named("function", "function_declaration generator_function_declaration method_definition")
    + _named("type", "class_declaration class")
    + _any("import", "import_statement")
    + _any("comment", "comment")
    + _any("string", "string_fragment")
    + """
    (variable_declarator name: (identifier) @name) @value
    (variable_declarator name: (identifier) @name value: [(arrow_function) (function_expression)]) @function
    (pair key: (property_identifier) @name value: [(arrow_function) (function_expression)]) @function
    (assignment_expression left: (member_expression property: (_) @name)
        right: [(arrow_function) (function_expression)]) @function
    (assignment_expression left: (member_expression object: (this) property: (_) @name)) @assigned
    (export_statement "default" @name value: [(object) (arrow_function) (function_expression) (call_expression)]) @value
    (arrow_function) @closure
    (function_expression) @closure
    """
)
_JAVASCRIPT = _SCRIPT + _named("field", "field_definition", "property")
_TYPESCRIPT = (
    _SCRIPT
    + _named("function", "function_signature method_signature abstract_method_signature")
    + _named("type", "abstract_class_declaration interface_declaration type_alias_declaration enum_declaration")
    + _named("field", "public_field_definition property_signature enum_assignment")
)
_GO = (
    _named("function", "function_declaration method_elem")
    + _named("type", "type_spec type_alias")
    + _named("field", "field_declaration")
    + _named("value", "const_spec var_spec")
    + _any("import", "import_spec")
    + _any("comment", "comment")
    + _any("string", "interpreted_string_literal raw_string_literal")
    + "(method_declaration receiver: (parameter_list (parameter_declaration type: (_) @owner)) name: (_) @name)"
    + " @function"
)
_RUST = (
    _named("function", "function_item function_signature_item macro_definition")
    + _named("type", "struct_item enum_item union_item trait_item type_item")
    + _named("field", "field_declaration enum_variant")
    + _named("value", "const_item static_item")
    + _named("block", "impl_item", "type")
    + _any("import", "use_declaration")
    + _any("comment", "line_comment block_comment")
    + _any("string", "string_content")
)
_JAVA = (
    _named("function", "method_declaration constructor_declaration")
    + _named("type", "class_declaration interface_declaration enum_declaration record_declaration")
    + _named("type", "annotation_type_declaration")
    + _named("field", "enum_constant annotation_type_element_declaration")
    + _any("import", "import_declaration")
    + _any("comment", "line_comment block_comment")
    + _any("string", "string_fragment")
    + """
    (field_declaration declarator: (variable_declarator name: (_) @name)) @field
    (constant_declaration declarator: (variable_declarator name: (_) @name)) @field
    """
)
_C = (
    _named("function", "preproc_function_def")
    + _named("value", "preproc_def enumerator")
    + _any("import", "preproc_include")
    + _any("comment", "comment")
    + _any("string", "string_content")
    + """
    (function_definition declarator: (_) @declarator) @function
    (type_definition declarator: (_) @declarator) @type
    (field_declaration declarator: (_) @declarator) @field
    (declaration declarator: (init_declarator) @declarator) @value
    (struct_specifier name: (_) @name body: (_)) @type
    (union_specifier name: (_) @name body: (_)) @type
    (enum_specifier name: (_) @name body: (_)) @type
    """
)
_CPP = _C + _named("type", "alias_declaration") + "(class_specifier name: (_) @name body: (_)) @type"
_CSHARP = (
    _named("function", "method_declaration constructor_declaration local_function_statement")
    + _named("type", "class_declaration interface_declaration struct_declaration enum_declaration")
    + _named("type", "record_declaration delegate_declaration")
    + _named("field", "property_declaration enum_member_declaration")
    + _any("import", "using_directive")
    + _any("comment", "comment")
    + _any("string", "string_literal_content")
    + "(field_declaration (variable_declaration (variable_declarator name: (_) @name))) @field"
)
_RUBY = (
    _named("function", "method singleton_method")
    + _named("type", "class module")
    + _any("comment", "comment")
    + _any("string", "string_content")
    + """
    (assignment left: (constant) @name) @value
    (assignment left: (instance_variable) @name) @assigned
    """
)
_PHP = (
    _named("function", "function_definition method_declaration")
    + _named("type", "class_declaration interface_declaration trait_declaration enum_declaration")
    + _named("field", "enum_case")
    + _any("import", "namespace_use_declaration")
    + _any("comment", "comment")
    + _any("string", "string_content")
    + """
    (property_declaration (property_element name: (_) @name)) @field
    (const_declaration (const_element . (name) @name)) @value
    """
)

NOT_CODE = Language("prose and data")
_BY_EXTENSIONS = {
    "py pyi": Language("python", _PYTHON),
    "js jsx mjs cjs": Language("script", _JAVASCRIPT),
    "ts mts cts": Language("script", _TYPESCRIPT),
    "tsx": Language("script", _TYPESCRIPT),
    "vue svelte astro": Language("script"),
    "go": Language("go", _GO, shares_folder=True),
    "rs": Language("rust", _RUST),
    "java": Language("jvm", _JAVA, implicit_self=True, shares_folder=True),
    "kt scala groovy": Language("jvm", implicit_self=True, shares_folder=True),
    "c": Language("c", _C, global_names=True),
    "h cc cpp cxx hh hpp hxx": Language("c", _CPP, implicit_self=True, global_names=True),
    "cs": Language("csharp", _CSHARP, implicit_self=True, global_names=True),
    "rb rake": Language("ruby", _RUBY, implicit_self=True, global_names=True),
    "php": Language("php", _PHP, global_names=True),
    "md markdown mdx rst txt adoc csv tsv json jsonl snap svg po": NOT_CODE,
}
_BY_EXTENSION = {
    f".{each}": replace(language, grammar=GRAMMARS.get(f".{each}"))
    for listed, language in _BY_EXTENSIONS.items()
    for each in listed.split()
}


def language_of(path: str) -> Language:
    extension = extension_of(path)
    return _BY_EXTENSION.get(extension) or Language(extension, global_names=True)
