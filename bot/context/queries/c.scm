(preproc_function_def name: (_) @name) @function
(preproc_def name: (_) @name) @value
(enumerator name: (_) @name) @value
(function_definition declarator: (_) @declarator) @function
(type_definition declarator: (_) @declarator) @type
(field_declaration declarator: (_) @declarator) @field
(declaration declarator: (init_declarator) @declarator) @value
(struct_specifier name: (_) @name body: (_)) @type
(union_specifier name: (_) @name body: (_)) @type
(enum_specifier name: (_) @name body: (_)) @type

(preproc_include) @import
(comment) @comment
(string_content) @string
