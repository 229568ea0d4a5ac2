(function_declaration name: (_) @name) @function
(method_elem name: (_) @name) @function
(type_spec name: (_) @name) @type
(type_alias name: (_) @name) @type
(field_declaration name: (_) @name) @field
(const_spec name: (_) @name) @value
(var_spec name: (_) @name) @value
(method_declaration receiver: (parameter_list (parameter_declaration type: (_) @owner)) name: (_) @name) @function

(import_spec) @import
(comment) @comment
(interpreted_string_literal) @string
(raw_string_literal) @string
