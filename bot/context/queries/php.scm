(function_definition name: (_) @name) @function
(method_declaration name: (_) @name) @function
(class_declaration name: (_) @name) @type
(interface_declaration name: (_) @name) @type
(trait_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @type
(enum_case name: (_) @name) @field
(property_declaration (property_element name: (_) @name)) @field
(const_declaration (const_element . (name) @name)) @value

(namespace_use_declaration) @import
(comment) @comment
(string_content) @string
